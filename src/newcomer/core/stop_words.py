"""Words that say nothing of an item. Among short titles they are rare, and seem telling."""

from newcomer.core.words import words_in

# Each language here has a Snowball stemmer.
STOP_WORDS = {
    language: frozenset(words_in(words))
    for language, words in {
        "english": "a about an and any anything are as at be by for from i in is it like me my of "
        "on or please s some something that the this to want who with would",
        "german": "auf aus bitte das dem den der des die ein eine einem einen einer etwas für ich "
        "im in ist mein meine meinen mit möchte oder suche über und von zu zum zur",
        "spanish": "a al algo busco con de del el en la las los mi o para por que quiero se sobre "
        "un una unas unos y",
        "french": "a au aux avec cherche chose d dans de des du en et je l la le les mon ou pour "
        "que quelque qui sur un une veux",
        "italian": "a al cerco che con d da del della di e gli i il in l la le o per qualcosa su "
        "un una uno vorrei",
        "portuguese": "a algo as com da das de do dos e em na no o os ou para por procuro que "
        "quero sobre um uma",
        "dutch": "de een en het iets ik in met of op over te van voor zoek",
        "russian": "в для и из или ищу к мне на нибудь нужен нужна нужно о об от по пожалуйста про "
        "с то хочу что я",
    }.items()
}
_ALSO_ENGLISH = {"chose", "com", "den", "die", "dos", "met", "per", "pour", "van"}
# These are stop words whatever the language of the text. Shorter ones may be sizes or model names.
UNMISTAKABLE = frozenset(
    word
    for words in STOP_WORDS.values()
    for word in words - _ALSO_ENGLISH
    if len(word) > 2 or not word.isascii()
)

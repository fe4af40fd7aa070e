"""A node's reply to each kind of letter. This is all that a server can make it do."""

from contextlib import nullcontext, suppress
from pathlib import Path

from newcomer.core.dataset import Dataset
from newcomer.core.errors import InputError, warn
from newcomer.deployment.letters import (
    Assignment,
    Briefing,
    Farewell,
    Letter,
    Notice,
    RollCall,
    Standing,
)
from newcomer.deployment.node.cohort import Cohort
from newcomer.deployment.node.discretion import Discretion
from newcomer.deployment.node.marking import marked
from newcomer.deployment.records import RELEASE, OtherReleaseError, printable
from newcomer.deployment.replies import Enrolment, Introduction, Marks, Reply
from newcomer.deployment.status import Status, note
from newcomer.federated.messages import TRAIN
from newcomer.recommender.recommender import Recommender


class Participant:
    """Its `outcome` is the model, or a failure that is to be raised once the server is told."""

    def __init__(self, local: Dataset, name: str, discretion: Discretion, out: Path) -> None:
        self._local, self._name, self._out = local, name, out
        self._discretion, self._status = discretion, Status()
        self._cohort: Cohort | None = None
        self.outcome: Recommender | InputError | None = None

    def reply_to(self, message: bytes) -> bytes:
        try:
            reply = self._reply(Letter.opened(message))
        except OtherReleaseError as error:
            cause = f"the server runs {error}, and this node {RELEASE}"
            self.outcome = InputError(cause, "Install the same release on both.")
            reply = Reply().sealed()
        self._status.received += len(message)
        self._status.sent += len(reply)
        return reply

    def _reply(self, letter: object) -> bytes:
        match letter, self._cohort:
            case RollCall(), _:
                self._discretion.check_budget(run="")
                return self._introduction().sealed()
            case Briefing() as briefing, _:
                return self._enrolment(briefing).sealed()
            case Assignment() as assignment, Cohort() as cohort:
                self._status.heard = printable(assignment.heard)
                if assignment.task == TRAIN:
                    self._status.advance(cohort.briefing, assignment.round)
                return self._discretion.reply(cohort, assignment)
            case Standing() as standing, Cohort() as cohort:
                return self._marks(cohort, standing).sealed()
            case Farewell() as farewell, Cohort() as cohort:
                self.outcome = farewell.recommender(cohort.briefing)
                self.outcome.save(self._out)
            case Notice(text, is_final=True), _:
                cause = f"the server has stopped, saying: {printable(text)}"
                self.outcome = InputError(cause, "Start this node again when that is mended.")
            case Notice(text), _:
                warn(f"The server says: {printable(text)}")
            case _:
                raise InputError("the server sent a letter out of turn", "Tell its operator.")
        return Reply().sealed()

    def _introduction(self) -> Introduction:
        """With a budget, `local` is from `read_declared`, and no user decides any of this."""
        local, epsilon = self._local, self._discretion.epsilon
        columns = local.profiles.attributes.columns.items()
        return Introduction(
            users=0 if epsilon else len(local.users),
            columns={name: column.kind for name, column in columns if epsilon or column.cells},
            scale=(local.scale.low, local.scale.high) if local.scale else None,
            epsilon=epsilon,
        )

    def _enrolment(self, briefing: Briefing) -> Enrolment:
        epsilon = self._discretion.epsilon
        self._cohort = Cohort(self._local, briefing, self._name, noisy=epsilon is not None)
        enrolment = Enrolment(clients=self._discretion.count(self._cohort), epsilon=epsilon)
        items, clients = len(briefing.dataset.catalog), len(self._cohort.users)
        note(f"Joined a run of {briefing.name}. Items: {items:,}, clients here: {clients:,}.")
        return enrolment

    def _marks(self, cohort: Cohort, standing: Standing) -> Marks:
        """Under a budget, the marks stay here: they were not paid for."""
        briefing, discretion = cohort.briefing, self._discretion
        items = len(briefing.dataset.catalog)
        total, count = 0.0, 0
        # A server could send a scorer that fails if, and only if, someone has met some item.
        with suppress(Exception) if discretion.epsilon else nullcontext():
            total, count = marked(standing.scorer, cohort.validators, briefing.model.task, items)
        spent = discretion.memory.ledger.spent() if discretion.epsilon else None
        marks = Marks.model_construct(total=total, count=float(count), spent=spent)
        self._status.validated(briefing, standing.done, marks)
        return Marks(spent=spent) if discretion.epsilon else marks

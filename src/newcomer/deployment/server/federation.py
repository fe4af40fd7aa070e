"""Real nodes as a `Federation`, which the same `Server` trains with as with the simulator."""

from newcomer.deployment.blueprint import Blueprint
from newcomer.deployment.letters import Assignment, Briefing, Standing
from newcomer.deployment.replies import Enrolment, Marks, Sums
from newcomer.deployment.server.fleet import Errand, Fleet
from newcomer.deployment.server.inspection import inspect
from newcomer.deployment.server.roster import Roster
from newcomer.deployment.status import Status, note
from newcomer.federated.messages import Report, Request, as_arrays, as_tensors
from newcomer.federated.task import Bounds
from newcomer.models.federated.model import CLIP
from newcomer.models.federated.scorer import FederatedScorer
from newcomer.storage.packing import Arrays


class RemoteFederation:
    def __init__(self, fleet: Fleet, briefing: Briefing, roster: Roster, status: Status) -> None:
        self._fleet, self._briefing, self._roster, self._status = fleet, briefing, roster, status
        self._blueprint = Blueprint(briefing)
        fleet.welcome_with(Errand(lambda _: briefing, self._enrol))

    @property
    def population(self) -> int:
        return self._roster.population

    def ask(self, request: Request) -> Report:
        budgets, nodes = self._roster.budgets, self._fleet.link.mailboxes
        lots = self._roster.draw([node for node in nodes if node in budgets], request.share)
        totals, shared = self._blueprint.zeros(request), as_arrays(request.shared)
        link = self._fleet.link
        link.largest_update = max(link.largest_update, sum(t.nbytes for t in totals.values()))

        def letter(node: str) -> Assignment | None:
            # A node that adds noise draws its own clients, in secret.
            if node not in lots or not (len(lots[node][1]) or budgets[node]):
                return None
            timing = request.share, request.round, request.progress
            return Assignment(request.task, shared, *timing, *lots[node], self._status.heard)

        def read(node: str, reply: bytes) -> tuple[Sums, Arrays]:
            claims, sums = Sums.opened(reply)
            if sums or claims != Sums():
                noisy = budgets[node] is not None
                asked = len(self._roster.turns[node] if noisy else lots[node][1])
                inspect(claims, sums, totals, self._bounds(request, noisy), asked, noisy=noisy)
            return claims, sums

        errand = Errand(letter, read)
        heard = self._fleet.gather(errand).values()
        self._status.heard = f"{len(errand.done)} of {len(nodes)} nodes heard"
        for _, sums in heard:
            for name, values in sums.items():
                totals[name] += values
        return Report(
            as_tensors(totals),
            weight=sum(claims.weight for claims, _ in heard),
            loss=sum(claims.loss for claims, _ in heard),
            clients=sum(claims.clients for claims, _ in heard),
            bytes=sum(claims.bytes for claims, _ in heard),
        )

    def validate(self, done: int, scorer: FederatedScorer) -> Marks:
        """Over the nodes that are at hand. The ε is that of the one that has spent most."""
        standing = Standing(done, scorer.without_placing())
        errand = Errand(lambda _: standing, lambda _, reply: Marks.opened(reply)[0])
        marks = self._fleet.gather(errand, quorum=0).values()
        return Marks.model_construct(
            total=sum(each.total for each in marks),
            count=sum(each.count for each in marks),
            spent=max((each.spent for each in marks if each.spent is not None), default=None),
        )

    def _bounds(self, request: Request, noisy: bool) -> Bounds:
        is_short = noisy or self._briefing.model.epsilon is not None
        return Bounds(CLIP, 1) if is_short else self._blueprint.bounds(request.task)

    def _enrol(self, node: str, reply: bytes) -> None:
        enrolment, _ = Enrolment.opened(reply)
        self._roster.enrol(node, enrolment.clients, enrolment.epsilon)
        noise = f"epsilon {enrolment.epsilon:g}" if enrolment.epsilon else "no noise"
        about = "about " if enrolment.epsilon else ""
        note(f"{node} has joined. Clients: {about}{enrolment.clients:,}, with {noise}.")

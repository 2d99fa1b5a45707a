"""The main loop of a spawned process: it loads its targets, and answers until it is killed."""

import faulthandler
import gc
import os
import traceback
from collections.abc import Callable, Iterable, Mapping
from typing import NoReturn

from fuzzops.core.errors import SetupError
from fuzzops.core.settings import Settings, is_file
from fuzzops.engine.claiming import claim_of
from fuzzops.engine.target import Target
from fuzzops.execution.compile_cache import keep_compiles
from fuzzops.execution.devices import claim_device, find_device, placed_on, platform_of
from fuzzops.execution.pickling import unpack
from fuzzops.runner import messages
from fuzzops.runner.executor import Executor
from fuzzops.runner.jobs import Job, Profile, Reply
from fuzzops.runner.journal import Journal
from fuzzops.runner.origin import Assignment, Origin
from fuzzops.suites import registry


def profile_of(target: Target, settings: Settings) -> Profile:
    return Profile(
        target.name,
        target.budget.signatures,
        claim_of(target, settings),
        target.budget.time_share,
        by_user=registry.is_users(target),
        absent=target.subject.is_absent(),
        may_hang=settings.known and any(each.check == "hang" for each in target.known),
    )


def _targets_of(origin: Origin) -> Iterable[Target]:
    if origin.pickled:
        return [unpack(origin.pickled)]
    if origin.replay:
        keep_compiles()
        own = registry.kernels_in(filter(is_file, origin.words))
        return (registry.built_in() | registry.library() | own).values()
    return registry.listed(origin.words or None)


def _answer(
    assignment: Assignment, targets: Mapping[str, Target], send: Callable[[Reply], None]
) -> None:
    settings = assignment.settings
    executor = Executor(Journal(assignment.journal), send, targets, settings)
    gc.freeze()  # JAX's modules need not be scanned again.
    send(Reply(platform=platform_of(find_device(None))))
    with executor.listening():
        while True:
            job = messages.loads(assignment.connection.recv(), Job)
            names = list(targets) if job.names is None else job.names
            if job.kind == "describe":
                send(
                    Reply(
                        profiles=[profile_of(targets[x], settings) for x in names if x in targets]
                    )
                )
            elif job.kind == "missing":
                found = registry.named(names, assignment.origin.words)
                send(Reply(missing=[name for name in names if name not in found]))
            else:
                send(Reply(executor.do(job), compiles=executor.compiles))


def serve(assignment: Assignment, load: Callable[[], Iterable[Target]] | None = None) -> NoReturn:
    """Serve the targets of the assignment's origin, or those that `load` gives."""

    def send(reply: Reply) -> None:
        assignment.connection.send(messages.dumps(reply))

    try:
        faulthandler.disable()  # pytest's would bury the last output under a traceback.
        try:
            # The code under test may configure JAX as it is imported, so it is loaded first.
            targets = load() if load else _targets_of(assignment.origin)
            device = claim_device(assignment.settings)  # It starts now, on no case's clock.
        except SetupError as error:
            send(Reply(refusal=str(error)))
        else:
            with placed_on(device):
                _answer(assignment, {each.name: each for each in targets}, send)
    except EOFError:
        pass
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)  # Python's own exit would wait for threads, or go back into pytest.

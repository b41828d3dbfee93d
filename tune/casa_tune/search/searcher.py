"""Ray Tune's OptunaSearch and ASHA, made to resume from the store and to tell states apart."""

import time
from statistics import fmean
from types import SimpleNamespace
from typing import Any, cast

import optuna
from ray.tune.schedulers import ASHAScheduler, FIFOScheduler
from ray.tune.search.optuna import OptunaSearch

from casa.errors import InputError
from casa.training.key import TRAINING_DIGITS
from casa_tune.execution.progress import Display
from casa_tune.execution.supervisor import Supervisor
from casa_tune.execution.trainable import encode_jobs
from casa_tune.plan.keys import Planner
from casa_tune.search.study import Space
from casa_tune.store.records import Plan, Result
from casa_tune.store.search_log import SearchLog, SearchTrial
from casa_tune.trial.events import Ended

FIRST_RUNG_PERCENT = 20
REDUCTION = 2.5
"""So the rungs are at 20% and 50% of a run, and the best 40% pass each."""
GUIDED_DRAWS, RANDOM_DRAWS = 5, 500
SAVE_SECONDS = 5


class Searcher(OptunaSearch):
    """Proposes valid, untried settings, the interrupted trials first."""

    def __init__(
        self, plan: Plan, log: SearchLog, supervisor: Supervisor, display: Display
    ) -> None:
        self.plan, self.log, self.supervisor, self.display = plan, log, supervisor, display
        self.base, self.space = plan.cells[0], Space(log.space)
        self.dataset = log.store.dataset(self.base.digest)
        self.planner = Planner.of_plan(plan, log.store)
        self.again = log.in_state("running", "failed")
        self.live: dict[str, tuple[str, SearchTrial]] = {}
        self.clock = time.monotonic()
        # Seeded past the stored trials, or a continued search would propose them all again.
        seed = (plan.seeds[0] + len(log.trials)) % 2**32
        super().__init__(
            self.space.distributions,
            metric="score",
            mode="min" if self.base.scale.lower_is_better else "max",
            sampler=optuna.samplers.TPESampler(seed=seed),
        )
        self.study = cast(optuna.Study, self._ot_study)
        self.study.add_trials(self.space.frozen(t) for t in log.trials if t not in self.again)
        self.random = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed))
        self._show_best()

    def scheduler(self) -> FIFOScheduler:
        """ASHA, with the rungs that the stored trials have filled."""
        if not self.log.budget["prune"]:
            return FIFOScheduler()
        asha: Any = ASHAScheduler(
            "percent",
            "score",
            self.mode,
            100,
            FIRST_RUNG_PERCENT,
            REDUCTION,
            stop_last_trials=False,
        )
        for trial in self.log.in_state("finished", "pruned"):
            stored = SimpleNamespace(trial_id=trial.key)
            asha.on_trial_add(None, stored)
            for percent, score in trial.curve:
                asha.on_trial_result(None, stored, {"percent": percent, "score": score})
        return asha

    def suggest(self, trial_id: str) -> Any:
        self._count_time()
        if self.again:
            trial = self.again.pop(0)
            trial.state = "running"
            self.study.enqueue_trial(self.space.params(trial.settings))
            super().suggest(trial_id)
            self.live[trial_id] = trial_id, trial
        elif self.log.room and (drawn := self._draw(trial_id)):
            self.live[trial_id] = drawn
            self.log.trials.append(trial := drawn[1])
        else:
            self._save()
            return self.FINISHED
        self._save()
        jobs = trial.jobs(self.plan)
        self.display.labels.update({job.key: job.label for job in jobs})
        return encode_jobs(jobs)

    def _draw(self, trial_id: str) -> tuple[str, SearchTrial] | None:
        for attempt in range(GUIDED_DRAWS):
            name = f"{trial_id}-{attempt}"
            if trial := self._new_trial(super().suggest(name) or {}):
                return name, trial
            super().on_trial_complete(name, error=True)
        for _ in range(RANDOM_DRAWS):
            params = self.random.ask(self.space.distributions).params
            if trial := self._new_trial(params):
                self.study.enqueue_trial(params)
                super().suggest(trial_id)
                return trial_id, trial
        self.log.exhausted = True
        return None

    def _new_trial(self, params: dict[str, Any]) -> SearchTrial | None:
        """None where the settings do not go together, or train what another trial does."""
        settings = self.space.settings(params)
        try:
            configs = [
                self.planner.config(cell.settings | settings, self.dataset)
                for cell in self.plan.first_arm
            ]
        except InputError:
            return None
        key, *others = (
            self.planner.run_keys(config, self.dataset, self.base.objective, self.plan.seeds[:1])[0]
            for config in configs
        )
        if any(trial.key.startswith(key[:TRAINING_DIGITS]) for trial in self.log.trials):
            return None
        return SearchTrial(
            number=len(self.log.trials), key=key, other_folds=others, settings=settings
        )

    def on_trial_result(self, trial_id: str, result: dict[str, Any]) -> None:
        self._report(trial_id, result)
        if time.monotonic() - self.clock > SAVE_SECONDS:
            self._save()

    def _report(self, trial_id: str, result: dict[str, Any]) -> None:
        if "score" in result:
            name, trial = self.live[trial_id]
            trial.curve.append((result["percent"], result["score"]))
            step = {"training_iteration": round(result["percent"])}
            super().on_trial_result(name, {"score": result["score"]} | step)

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        if self.supervisor.verdict:
            return  # Stopped with the whole sweep: the trial is continued next time.
        self._report(trial_id, result or {})
        name, trial = self.live.pop(trial_id)
        if error:
            trial.state = "failed"
        elif "score" in result:  # A trial that ends by itself reports no score.
            self._prune(trial, result["score"])
        elif len(stored := self.log.store.results(trial.keys)) == len(trial.keys):
            worst = max(stored.values(), key=lambda each: each.state != "finished")
            scores = [each.score for each in stored.values() if each.score is not None]
            trial.state, trial.steps = worst.state, worst.steps
            trial.score = fmean(scores) if len(scores) == len(stored) else None
        # Given no value, Optuna records the trial as pruned, not as complete.
        value = {"score": trial.score} if trial.state == "finished" else None
        super().on_trial_complete(name, value, error=trial.state == "failed")
        self.log.importances = None
        self._show_best()
        self._save()

    def _prune(self, trial: SearchTrial, score: float) -> None:
        store = self.log.store
        trial.state, trial.score = "pruned", score
        trial.steps = int(store.history(trial.key)[-1]["step"])
        for job in trial.jobs(self.plan):
            if store.result(job.key) is None:
                store.save_result(Result.of(job, "pruned", steps=trial.steps))
            self.supervisor.emit(Ended(job.key, "pruned"))

    def _show_best(self) -> None:
        if finished := self.log.in_state("finished"):
            best = min(finished, key=lambda trial: self.base.scale.loss(trial.score or 0.0))
            self.display.best = f"best so far {best.score:.3g} ({best.name})"

    def _count_time(self) -> None:
        now = time.monotonic()
        self.log.seconds += now - self.clock
        self.clock = now

    def _save(self) -> None:
        self._count_time()
        self.log.save()

    def save(self, checkpoint_path: str) -> None:
        raise NotImplementedError  # Tells Tune that there is nothing for it to snapshot.

from . import agents as agents
from .engine.one_episode import per_episode as per_episode
from .engine.state import State as State
from .evaluation.adapters import from_network as from_network
from .evaluation.comparison import evaluate as evaluate
from .evaluation.curve import LearningCurve as LearningCurve
from .evaluation.diagnosis import diagnose as diagnose
from .evaluation.report import Benchmark as Benchmark
from .evaluation.results import Results as Results
from .evaluation.suite import benchmark as benchmark
from .experiment import Experiment as Experiment
from .problem import Problem as Problem
from .problem.aims.variance import Variance as Variance
from .problem.source import LinearSource as LinearSource
from .problem.source import Source as Source
from .recorded import replay as replay
from .recorded import score as score
from .selection import GaussianProcess as GaussianProcess
from .selection import LinearModel as LinearModel
from .selection import ModelSelection as ModelSelection
from .selection import NonlinearModel as NonlinearModel
from .selection import optimal_design as optimal_design
from .solvers import Unsolvable as Unsolvable
from .solvers import solve as solve
from .tasks import task as task
from .tasks import task_ids as task_ids

__version__: str

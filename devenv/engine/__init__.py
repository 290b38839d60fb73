"""Steps, their runner, the ledger and waiting. Nothing here knows of Metal3."""

from devenv.engine.asking import Question, SilenceError
from devenv.engine.ledger import Ledger
from devenv.engine.steps import Change, Record, Step, Together, Wait, Work, only, planned
from devenv.engine.waiting import A_DAY, NotYetError, end_of, last_lines, wait_for

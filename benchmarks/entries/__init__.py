"""What the survey times: each public function on given data, and the peers that do the same job."""

from benchmarks.entries.entry import Entry
from benchmarks.entries.fits import forms, layouts, variants
from benchmarks.entries.others import others
from benchmarks.entries.references import references
from benchmarks.entries.tools import tools

__all__ = ["SECTIONS", "Entry"]

SECTIONS = {section.__name__: section for section in (forms, variants, layouts, tools, references, others)}

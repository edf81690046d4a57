"""Read a samples file as `grade` does, without grading it."""

from functools import cache

from runner.samples import SampleReader, recognise_dataset
from runner.spec.model import FileSpec
from runner.suites import load_dataset

dataset = cache(load_dataset)
DEMO = load_dataset("demo")


def read(path, dataset=DEMO, split="all", **options):
    return list(SampleReader(FileSpec(path, **options), dataset, split).samples())


def texts(*args, **options):
    return [(task_id, reply.text) for task_id, reply in read(*args, **options)]


def warnings(path, dataset=DEMO, **options):
    return SampleReader(FileSpec(path, **options), dataset, "all").survey()[1]


def guess_dataset(path, **options):
    return recognise_dataset(FileSpec(path, **options)).name

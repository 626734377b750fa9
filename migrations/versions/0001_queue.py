"""The queue's schema as Procrastinate 3.10 has it."""

from roadstream.migrations.queue import apply_queue_files

revision, down_revision = "0001", None


def upgrade() -> None:
    apply_queue_files(after="", through="03.04.00_99")

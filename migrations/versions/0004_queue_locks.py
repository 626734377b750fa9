"""The queue's schema as Procrastinate 3.12 has it."""

from roadstream.migrations.queue import apply_queue_files

revision, down_revision = "0004", "0003"


def upgrade() -> None:
    apply_queue_files(after="03.04.00_99", through="03.12.00_99")

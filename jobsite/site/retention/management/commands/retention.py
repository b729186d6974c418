from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand, CommandError

from jobsite.site.retention import rounds


class Command(BaseCommand):
    help = "Run a round of retention now."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--dry-run", action="store_true", help="say what would go, and remove nothing")

    def handle(self, *_: Any, dry_run: bool, **__: Any) -> None:
        done = rounds.preview() if dry_run else rounds.run_now()
        verb = "Would remove" if dry_run else "Removed"
        self.stdout.write(f"{verb}:" if done.removed else f"{verb} nothing.")
        for step, count in done.removed.items():
            self.stdout.write(f"{count:>12,}  {step}")
        if dry_run and (unknown := rounds.uncountable(done)):
            self.stdout.write("Removing those may set free more of these, which a dry run cannot count:")
            for step in unknown:
                self.stdout.write(f"{'?':>12}  {step}")
        if done.met_backup:
            raise CommandError("A backup is under way, so files were left. Run this again when it has ended.")
        if done.errors:
            raise CommandError(done.error)

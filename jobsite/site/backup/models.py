from django.db import models


class Backup(models.Model):
    """One that was written to its end, and holds every file that its database names."""

    taken_at = models.DateTimeField(help_text="The moment that a restore goes back to.")
    finished_at = models.DateTimeField()
    size_bytes = models.PositiveBigIntegerField()
    files = models.PositiveBigIntegerField()
    host = models.CharField(max_length=255)
    destination = models.TextField()

    def __str__(self) -> str:
        return f"Backup of {self.taken_at:%Y-%m-%d %H:%M}"


class KeyInUse(models.Model):
    """A secret key that stored values may be encrypted or signed with. There are several only during a rotation."""

    fingerprint = models.CharField(max_length=16, unique=True)
    first_used_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        verbose_name_plural = "keys in use"

    def __str__(self) -> str:
        return self.fingerprint

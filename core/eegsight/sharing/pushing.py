"""Creating and updating a Hugging Face Space."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from huggingface_hub import HfApi, SpaceHardware, get_token
from huggingface_hub.errors import HFValidationError, RepositoryNotFoundError
from huggingface_hub.utils import validate_repo_id

from eegsight.errors import EEGSightError, listing

CONTENTS = ".eegsight-share"  # Lists an export's files, and marks a folder or Space as one.
NEW_SPACE_FILES = {".gitattributes", "README.md", "index.html", "style.css"}
REMEDIES = {
    401: "Log in with `hf auth login`, or set HF_TOKEN, with a token that may write.",
    402: "Docker Spaces need a paid plan. Static ones are free, and so are two on ZeroGPU.",
    403: "Check that the token may write to this owner, and that its plan allows such a Space.",
}


class Space:
    """Checks on construction that a push would neither expose the export nor replace other work."""

    def __init__(self, repo: str, public: bool) -> None:
        try:
            validate_repo_id(repo)
        except HFValidationError as error:
            raise EEGSightError(f"{repo!r} cannot name a Space. {error}") from None
        if "/" not in repo:
            raise EEGSightError(f"--push needs the Space's owner too. Write OWNER/{repo}.")
        if get_token() is None:
            raise EEGSightError(f"--push needs a Hugging Face account. {REMEDIES[401]}")
        self.repo, self.public, self.api = repo, public, HfApi()
        self._check()

    def push(self, folder: Path, kind: str, needs_gpu: bool) -> str:
        """Make the Space's files those of `folder`, and return its address."""
        with self._explaining():
            if not self._check():  # Again, as making an export takes minutes.
                self.api.create_repo(
                    self.repo,
                    repo_type="space",
                    private=not self.public,
                    space_sdk=kind,
                    space_hardware=SpaceHardware.ZERO_A10G if needs_gpu else None,
                )
            # The mark goes first, so that an upload that breaks off can be repeated.
            for patterns in ({"allow_patterns": CONTENTS}, {"delete_patterns": "*"}):
                self.api.upload_folder(  # type: ignore[call-overload]
                    repo_id=self.repo,
                    repo_type="space",
                    folder_path=folder,
                    commit_message="Share an EEGSight study",
                    **patterns,
                )
        return f"{self.api.endpoint}/spaces/{self.repo}"

    def _check(self) -> bool:
        """Whether the Space exists."""
        with self._explaining():
            try:
                info = self.api.space_info(self.repo)
            except RepositoryNotFoundError:
                return False
        files = {file.rfilename for file in info.siblings or ()}
        if CONTENTS not in files and (others := sorted(files - NEW_SPACE_FILES)):
            raise EEGSightError(
                f"The Space {self.repo} holds other work ({listing(others, 3)}), which the export "
                "would replace. Push to a new name."
            )
        if not (info.private or self.public):
            raise EEGSightError(
                f"The Space {self.repo} is public. Add --public, or push to a new name."
            )
        if info.private and self.public:
            raise EEGSightError(
                f"The Space {self.repo} is private, and making it public would also publish its "
                "earlier versions. Push to a new name, or change that in its settings."
            )
        return True

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except EEGSightError:
            raise
        except Exception as error:  # The client, its transport and Xet each have their own.
            status = getattr(getattr(error, "response", None), "status_code", 0)
            cause = getattr(error, "server_message", None) or error
            remedy = REMEDIES.get(status, f"Check the connection to {self.api.endpoint}.")
            raise EEGSightError(f"Cannot push to {self.repo} ({cause}). {remedy}") from None

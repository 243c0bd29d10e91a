"""`mvbench.new`, which creates a plugin from the templates in `mvbench/scaffold`."""

import re
from pathlib import Path
from string import Template

import mvbench
from mvbench.errors import InputError
from mvbench.files import PathLike
from mvbench.registry.discovery import get_registry

_TEMPLATES = Path(mvbench.__file__).parent / "scaffold"


def new(name: str, *, dataset: bool = False, program: bool = False, folder: PathLike = ".") -> Path:
    """Create an installable plugin package with an example method.

    Parameters
    ----------
    name : str
        Name of the method or dataset, and of the new directory. It starts with a letter, and may
        contain letters, digits, hyphens and underscores.
    dataset : bool, default=False
        Whether the package provides a dataset instead of a method.
    program : bool, default=False
        Whether to create an example of an external program and the TOML file that declares it,
        instead of a package.
    folder : str or path, default="."
        Parent of the new directory.

    Returns
    -------
    Path
        The new directory, `folder/name`.

    Raises
    ------
    InputError
        If `name` is invalid or already registered, `folder/name` exists and is not an empty
        directory, or both `dataset` and `program` are true.

    Examples
    --------
    >>> mvbench.new("my-method").name
    'my-method'
    """
    if dataset and program:
        raise InputError("--dataset and --program are mutually exclusive. Pass only one.")
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*", name):
        raise InputError(f"Invalid name '{name}'. Use letters, digits and hyphens: my-method.")
    registry = get_registry()
    registered = {*registry.methods, *registry.datasets, *registry.suites}
    if name.lower() in {"all", "baselines", "datasets", *registered}:
        raise InputError(f"The name '{name}' is reserved or in use. See `mvbench list`.")
    root = Path(folder) / name
    if root.exists() and (root.is_file() or any(root.iterdir())):
        raise InputError(f"'{root}' already exists. Expected a new or empty directory.")

    kind, words = "dataset" if dataset else "method", re.split("[-_]", name)
    example_arguments = f"kmeans-concat --datasets {name}" if dataset else f"{name},kmeans-concat"
    values = {
        "name": name,
        "kind": kind,
        "distribution": "-".join(["mvbench", *words]).lower(),
        "package": "_".join(["mvbench", *words]).lower(),
        "class_name": "".join(word[0].upper() + word[1:] for word in words) + "Clustering",
        "example": f"mvbench compare --methods {example_arguments}",
    }
    for source in ["program"] if program else ["common", kind]:
        for template in (_TEMPLATES / source).rglob("*.in"):
            relative = template.relative_to(_TEMPLATES / source).with_suffix("").as_posix()
            path = root / relative.replace("PACKAGE", values["package"]).replace("NAME", name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(Template(template.read_text()).substitute(values))
    return root

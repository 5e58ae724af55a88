"""What `/object_info` says about a node, in the order in which the frontend builds it."""

from typing import NamedTuple

_DYNAMIC_COMBO = "COMFY_DYNAMICCOMBO_V3"
_BLANKS = {"INT": 0, "FLOAT": 0.0, "STRING": "", "BOOLEAN": False, "COMBO": None, _DYNAMIC_COMBO: None}


class Input(NamedTuple):
    name: str
    type: str
    options: dict
    optional: bool

    @property
    def is_widget(self):
        return self.options.get("widgetType", self.type) in _BLANKS and not self.options.get("forceInput")

    @property
    def has_control(self):
        """Whether a "control after generate" widget follows this one."""
        is_seed = self.type == "INT" and self.name in ("seed", "noise_seed")
        return bool(self.options.get("control_after_generate", is_seed))

    @property
    def has_upload(self):
        return any(self.options.get(f"{kind}_upload") for kind in ("image", "video", "audio"))

    @property
    def default(self):
        first = next(iter(self.options.get("options", [])), _BLANKS.get(self.type))
        return self.options.get("default", first["key"] if isinstance(first, dict) else first)


def declared_inputs(declared, prefix=""):
    """The inputs as the node declares them, without the children of dynamic ones."""
    for section in ("required", "optional"):
        for name, (kind, *rest) in declared.get(section, {}).items():
            options = dict(*rest)
            if isinstance(kind, list):
                kind, options["options"] = "COMBO", kind
            yield Input(prefix + name, kind, options, section == "optional")


def inputs_of(declared, value_of, connected=(), prefix=""):
    """Each input with its widget's value, which `value_of(input)` gives and a dynamic combo's children depend on."""
    for each in declared_inputs(declared, prefix):
        if each.type == "COMFY_AUTOGROW_V3":
            ((grown, *_),) = (spec for part in each.options["template"]["input"].values() for spec in part.values())
            yield from ((Input(key, grown, {}, True), None) for key in connected if key.startswith(f"{each.name}."))
            continue
        value = value_of(each) if each.is_widget else None
        yield each, value
        if each.type == _DYNAMIC_COMBO:
            chosen = {option["key"]: option["inputs"] for option in each.options["options"]}[value]
            yield from inputs_of(chosen, value_of, connected, f"{each.name}.")


def outputs_of(info):
    """Each output's name and type."""
    return [
        (name, "COMBO" if isinstance(kind, list) else kind) for name, kind in zip(info["output_name"], info["output"])
    ]

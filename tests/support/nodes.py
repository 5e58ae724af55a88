"""Our nodes with their defaults filled in, and the photo templates on tiny models."""

from workflows.schema import inputs_of

from .comfy import api_twin, node, nodes_of


def ours(comfy, name, **inputs):
    """The node `DollyLoop<name>`. `a__b` names the dynamic input `a.b`."""
    inputs = {key.replace("__", "."): value for key, value in inputs.items()}
    declared = inputs_of(
        comfy.object_info[f"DollyLoop{name}"]["input"], lambda each: inputs.get(each.name, each.default)
    )
    return node(f"DollyLoop{name}", **{each.name: value for each, value in declared if each.is_widget} | inputs)


def path_node(comfy, text, frames, **inputs):
    return ours(comfy, "CameraPath", move="several moves (text)", move__text=text, frames=frames, **inputs)


def edit(prompt, class_type, **inputs):
    for entry in nodes_of(prompt, class_type):
        entry["inputs"].update({key.replace("__", "."): value for key, value in inputs.items()})


def tiny_template(name):
    return with_tiny_models(api_twin(f"Photo to video - {name}"))


def with_tiny_models(prompt):
    """A template with tiny models in its loaders, stand-ins for its encoders, and a spy on what it samples with."""
    edit(prompt, "DollyLoopLoadDepthModel", model="tiny")
    edit(prompt, "CheckpointLoaderSimple", ckpt_name="inpainter.safetensors")
    edit(prompt, "ImageOnlyCheckpointLoader", ckpt_name="svd.safetensors")
    for loader in nodes_of(prompt, "UNETLoader"):
        kind = next(each for each in ("vace", "camera", "i2v") if each in loader["inputs"]["unet_name"])
        loader["inputs"]["unet_name"] = f"{kind}.safetensors"
    edit(prompt, "ModelPatchLoader", name="uni3c.safetensors")
    edit(prompt, "VAELoader", vae_name="wan.safetensors")
    for encoder in nodes_of(prompt, "CLIPTextEncode"):
        is_wans = prompt[encoder["inputs"]["clip"][0]]["class_type"] == "CLIPLoader"
        encoder["inputs"]["clip"] = node("TestEncoder", width=4096 if is_wans else 768)
    for class_type in ("SVD_img2vid_Conditioning", "CLIPVisionEncode"):
        edit(prompt, class_type, clip_vision=node("TestEncoder", width=0))
    edit(prompt, "KSampler", steps=2)
    for entry in nodes_of(prompt, "KSampler") + nodes_of(prompt, "SamplerCustom"):
        entry["inputs"]["model"] = node("TestSpy", model=entry["inputs"]["model"])
    return prompt


def without_networks(prompt):
    """The template with each decoder's output replaced by the pictures that went into its sampler."""
    for key, decoder in prompt.items():
        if decoder["class_type"] == "VAEDecode":
            sampler = prompt[decoder["inputs"]["samples"][0]]["inputs"]
            encoder = prompt[sampler["latent_image"][0]]["inputs"]
            pictures = encoder.get("pixels") or encoder["control_video"]
            prompt[key] = {"class_type": "RepeatImageBatch", "inputs": {"image": pictures, "amount": 1}}
    return prompt


def key_of(prompt, class_type):
    (key,) = (key for key, entry in prompt.items() if entry["class_type"] == class_type)
    return key

"""What training minimises. To add a loss, put a marked function into a file here.

One that is `packed` takes (z, batch, context). Its other traits say what it asks of a run:

sampled       views of `loss.frames` frames from all over a recording, and no second views
second_view   a function that gives those views a second one after all
reads         the settings, among those of all losses, that change its value
unit          embeddings of unit length
weights       a function of the width that gives weights of its own
"""

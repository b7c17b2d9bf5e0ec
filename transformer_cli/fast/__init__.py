"""Speed tricks. Each gives what the plain code in `model/` gives, and is tested against it.

A trick that stands in for part of `model/` is used only if that file is unedited and the two agree
on a small model with random weights. So an edit may cost speed, but never goes unheeded.
"""

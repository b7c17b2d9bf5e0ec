"""Speed tricks. Each gives what the plain code in `model/` gives, and is tested against it.

`optimize(model)`, in optimize.py, is the one place where they are switched on.

torch.compile is not among them: compiling takes longer than most of these runs do.
"""

"""Components: the plug-ins that recipes consist of. Each subpackage has a base class and one component per module."""

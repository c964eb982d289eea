from .node import Node as Node
from .stage import Fuser as Fuser, Normaliser as Normaliser
from .tree import fit_tree as fit_tree
from .vectors import JoinedVectors as JoinedVectors

from .gmm import Gmm as Gmm, fit_gmm as fit_gmm

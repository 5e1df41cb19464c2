"""GaSNet (Zhong et al. 2022): strong lenses, from a second set of lines in a galaxy's spectrum."""

"""The wavelengths of spectral lines, in vacuum Angstrom. The middle stands for a close blend."""

LY_BETA = 1033.03  # blended with O VI
LY_ALPHA = 1215.67
SI_IV = 1396.76
C_IV = 1549.06
HE_II = 1640.42
C_III = 1908.73
C_II = 2326.44
NE_IV = 2423.83
MG_II = 2798.75
NE_V = 3426.84
O_II = 3728.48
O_II_DOUBLET = (3727.09, 3729.88)
NE_III = 3869.9
CA_K, CA_H = 3934.8, 3969.6
H_DELTA = 4102.9
CA_TRIPLET = (8500.4, 8544.4, 8664.5)
G_BAND = 4305.6
H_GAMMA = 4341.68
H_BETA = 4862.68
O_III_WEAK, O_III = 4960.30, 5008.24
MG_B = 5176.7
NA_D = 5894.6
O_I = 6302.0
N_II_WEAK, N_II = 6549.9, 6585.3
H_ALPHA = 6564.61
S_II_DOUBLET = (6718.3, 6732.7)

# What else a galaxy with strong lines shows: [Ne V], the Balmer series, [Ne III], [O III], He I,
# He II, [N I], [S III], [O I], [Ar III], [O II] and [S III].
MINOR_GALAXY_LINES = (
    *(3346.8, NE_V, 3771.7, 3799.0, 3836.5, 3890.2, 3968.6, 3971.2, 4364.4, 4472.7, 4687.0),
    *(5200.5, 5877.3, 6313.8, 6365.5, 6680.0, 7067.2, 7137.8, 7321.5, 7332.2, 9071.1, 9533.2),
)

# Those of a lensed source, in the order of the columns LINE_WAVE and LINE_SNR.
SOURCE_LINES = {
    "OII": O_II,
    "HG": H_GAMMA,
    "HB": H_BETA,
    "OIIIA": O_III_WEAK,
    "OIIIB": O_III,
    "HA": H_ALPHA,
}

# In the observed frame.
BRIGHT_SKY_LINES = (5578.9, 5891.6, 5897.6, 6302.0, 6365.5)  # [O I] and Na D
MERCURY_LINES = (4359.6, 5462.3)  # street lamps

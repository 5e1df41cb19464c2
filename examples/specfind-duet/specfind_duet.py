"""An example reader, for a made-up survey that writes a file for each of its two arms."""

import numpy as np

from specfind import CatalogueLayout, Column, Instrument, Spectra

ARMS = {"blue": (3600, 6100), "red": (5900, 10_400)}  # Angstrom
IDS = [("NICKNAME", "U12"), ("OBJ_UID", "i8"), ("MJD", "i4"), ("RA", "f8"), ("DEC", "f8")]


class DuetReader:
    """Files of the made-up DUET survey."""

    holds_one_object = False
    key = ("OBJ_UID", "MJD")
    instrument = Instrument("counts", arm_joins=((5900.0, 6100.0),))
    columns = (Column("OBJ_UID", "i8", "DUET target"), Column("MJD", "i4", "Night", "d"))
    catalogues = (CatalogueLayout("DUET_TYPE", ("DUET_Z",), class_names={"AGN": "QSO"}),)

    def recognises(self, file):
        return file.keywords.get("INSTRUME") == "DUET"

    def observation(self, header):
        """Files that give the same answer are the arms of one observation."""
        return header.get("OBSID") if header.get("INSTRUME") == "DUET" else None

    def read(self, file, apply_masks):
        wave, flux, ivar = (file.named(name).read() for name in ("WAVE", "FLUX", "IVAR"))
        return Spectra(wave, flux, ivar, file.named("TARGETS").read().astype(IDS))

    def mock(self, name, simulate, rng):
        """The HDUs of each file by its name, and the truth table."""
        spectra, truth = simulate()
        ids = np.zeros(len(spectra), IDS)
        ids["OBJ_UID"], ids["MJD"] = 2**40 + np.arange(len(ids)), 61_000
        ids["NICKNAME"] = [f"duet-{row}" for row in range(len(ids))]
        ids["RA"], ids["DEC"] = spectra.ids["RA"], spectra.ids["DEC"]
        files = {}
        for arm, (start, stop) in ARMS.items():
            own = (spectra.wave > start) & (spectra.wave < stop)
            shared = (spectra.wave[own] > ARMS["red"][0]) & (spectra.wave[own] < ARMS["blue"][1])
            files[name if arm == "blue" else f"{arm}-{name}"] = [
                (None, None, {"INSTRUME": "DUET", "OBSID": int(spectra.ids["PLATE"][0])}),
                ("WAVE", spectra.wave[own], {}),
                ("FLUX", spectra.flux[:, own], {}),
                ("IVAR", spectra.ivar[:, own] / np.float32(1 + shared), {}),
                ("TARGETS", ids, {}),
            ]
        labels = ids["OBJ_UID"], ids["MJD"], np.strings.replace(truth["CLASS"], "BAL_QSO", "AGN")
        names = "OBJ_UID", "MJD", "DUET_TYPE", "DUET_Z", "Z_SOURCE"
        return files, np.rec.fromarrays([*labels, truth["Z"], truth["Z_SOURCE"]], names=names)

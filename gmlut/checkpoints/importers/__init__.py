"""One module for each baseline, which describes the checkpoints of its official code."""

from . import bpam, fmnet, gmnet, hdrunet, itmlut, kunet, lutwithgrid, svdlut

IMPORTERS = {
    "hdrunet": hdrunet.IMPORTER,
    "fmnet": fmnet.IMPORTER,
    "kunet": kunet.IMPORTER,
    "gmnet": gmnet.IMPORTER,
    "lutwithgrid": lutwithgrid.IMPORTER,
    "svdlut": svdlut.IMPORTER,
    "itmlut": itmlut.IMPORTER,
    "bpam": bpam.IMPORTER,
}

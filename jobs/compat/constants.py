"""Released constants that Muster no longer uses."""

import codecs

SCHEDULER_OF = {"#SBATCH": "slurm", "#PBS": "torque", "#$": "sge"}
MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}

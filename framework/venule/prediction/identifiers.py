"""Tell from its name whether a column holds identifiers."""

import re

_PERSON = {"pat", "pt", "subj", "case", "individual", "animal", "volunteer"}
_LABEL = {"no", "nr", "num", "number", "code", "key", "name"}
_PERSONAL = {"patient", "subject", "participant", "person", "mrn", "pid", "patid", "ptid", "seqn"}
_PERSONAL |= {"subjid", "usubjid", "patientid", "subjectid", "participantid", "personid", "caseid"}
_PERSONAL |= {"患者", "患者编号", "病人编号", "住院号", "姓名"}
_ID = {"id", "identifier", "uid", "uuid", "编号"}
_COUNTER = {"serial", "accession", "unnamed", "流水号", "序号"}


def names_patients(column: object) -> bool:
    """Whether this is a name such as "id", "Patient no." or "subjectID"."""
    words = _words(column)
    if len(words) == 1:
        return words <= _PERSONAL | _ID
    return bool(words & (_PERSON | _PERSONAL)) and words <= _PERSON | _PERSONAL | _LABEL | _ID


def names_identifiers(column: object) -> bool:
    """Whether this names the ids of patients, or of anything else, such as "sample_id"."""
    words = _words(column)
    alone = len(words) == 1 and words <= _LABEL | {"row", "index", "record"}
    return names_patients(column) or alone or bool(words & (_ID | _COUNTER))


def _words(column: object) -> frozenset[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(column))
    return frozenset(re.findall(r"[^\W_]+", spaced.casefold()))

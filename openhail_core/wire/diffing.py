"""The server's half of `deltas`. It is compiled, so a client does not import it."""

from typing import Any

import numpy as np

from openhail_core.compiling import entry
from openhail_core.wire.deltas import INDEX, WORD, DeltaDecoder, Selection, words_of

_RUN = 32


@entry
def copy_changes(new: np.ndarray, old: np.ndarray, index: np.ndarray, value: np.ndarray) -> int:
    """Make `old` equal `new`, list the words that differed, and return their number.

    Returns -1, with the copy unfinished, when they may not fit in `index`.
    """
    count = 0
    for start in range(0, len(new), _RUN):
        new_run, old_run = new[start : start + _RUN], old[start : start + _RUN]
        # Most runs are unchanged, which this loop finds out with vector instructions.
        difference = np.uint64(0)
        for word in range(len(new_run)):
            difference |= new_run[word] ^ old_run[word]
        if not difference:
            continue
        if count + _RUN > len(index):
            return -1
        # Changes are scattered, so a branch here would be mispredicted often.
        for word in range(len(new_run)):
            index[count], value[count] = start + word, new_run[word]
            count += new_run[word] != old_run[word]
            old_run[word] = new_run[word]
    return count


class DeltaEncoder:
    """Encodes for one connection the observations of one env, or of a batch with this `shape`."""

    def __init__(self, selection: Selection, shape: tuple[int, ...] = ()) -> None:
        self.selection = selection
        self._sent = DeltaDecoder(selection, np.zeros(shape, selection.dtype))
        self._is_first = True
        # Past this many, a word and its index cost more than the whole block.
        most = len(self._sent.words) * 2 // 3 + _RUN
        self._index, self._value = np.empty(most, INDEX), np.empty(most, WORD)
        self._chosen = None if selection.is_whole else np.zeros(shape, selection.dtype)
        self._block: np.ndarray | None = None

    def encode(self, block: np.ndarray) -> dict[str, Any]:
        """Describe a whole observation's block. Send the result before calling again."""
        if block is not self._block:
            self._block, self._now_s = block, block["time"]
            self._words = words_of(block if self._chosen is None else self._chosen)
        if self._chosen is not None:
            for path in self.selection.paths:
                self._chosen[path] = block[path]
        sent = self._sent
        if not self._is_first:
            now_s = self._now_s if self._now_s.ndim else float(self._now_s)
            sent.move_clock(now_s)
            count = copy_changes(self._words, sent.words, self._index, self._value)
            if count >= 0:
                index, value = self._index[:count].data, self._value[:count].data
                return {"clock": now_s, "index": index, "value": value}
        sent.words[:] = self._words
        whole: dict[str, Any] = {"block": sent.words.data}
        if self._is_first:
            whole["layout"], self._is_first = self.selection.layout(), False
        return whole


def warm_up() -> None:
    words = np.zeros(_RUN, WORD)
    copy_changes(words, words, np.zeros(_RUN, INDEX), words)

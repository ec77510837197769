// NVIDIA/cccl#6430: another checker's false alarm. An atomic on a byte is compiled to one on its aligned word, which
// may reach past the end of a buffer or of the last static. There is no broken kernel.
// expect clean: fixed 2x5 buf:5
// expect clean: fixed_static 2x5
#include "gpu.h"

__attribute__((device)) unsigned short count;

KERNEL fixed(unsigned char *bytes) { ADD(&bytes[TID], 1, RELAXED); }
KERNEL fixed_static() { ADD(&count, 1, RELAXED); }

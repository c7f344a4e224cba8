/* The bytes of a section that is not loaded, however it is compressed. */
#pragma once

#include "base/error.h"
#include "binary/sections.h"

/* `fd` is the file that `elf` was opened on. A NULL section has no bytes, which is no error. */
GBytes *section_content(int fd, Elf *elf, Elf_Scn *section, GError **error);

/* MiniDebugInfo: an ELF file with the symbols that .dynsym lacks. NULL if there is none. */
GBytes *section_mini_debug_info(int fd, Elf *elf);

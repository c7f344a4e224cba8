#include <glib.h>

#include "machine/arm64/operations.h"
#include "machine/arm64/word.h"

char *arm64_text(const struct machine_code *code, const struct instruction *instruction)
{
	uint32_t word;

	return a64_word_at(code, instruction->address, &word)
		       ? g_strdup_printf(".inst 0x%08x", word)
		       : NULL;
}

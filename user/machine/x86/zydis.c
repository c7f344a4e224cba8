#include "machine/x86/zydis.h"

const ZydisDecoder *zydis_decoder(void)
{
	static ZydisDecoder instance;

	if (!instance.stack_width)
		ZydisDecoderInit(&instance, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	return &instance;
}

bool decode_operands(const struct machine_code *code, uint64_t address, struct decoded *decoded)
{
	uint64_t size;
	const uint8_t *bytes = machine_code_at(code, address, &size);

	return bytes &&
	       ZYAN_SUCCESS(ZydisDecoderDecodeFull(zydis_decoder(), bytes, size,
						   &decoded->instruction, decoded->operands));
}

/* Compiles a bitcode file as clang -O2 would, to an object file in memory. */
#include <llvm-c/BitReader.h>
#include <llvm-c/Core.h>
#include <llvm-c/TargetMachine.h>
#include <llvm-c/Transforms/PassBuilder.h>

#include "driver.h"

static LLVMModuleRef read_module(LLVMContextRef context, const char *path)
{
	LLVMMemoryBufferRef bitcode;
	LLVMModuleRef module;
	char *message;

	if (LLVMCreateMemoryBufferWithContentsOfFile(path, &bitcode, &message))
		errx(1, "%s: %s", path, message);
	if (LLVMParseBitcodeInContext2(context, bitcode, &module))
		errx(1, "%s is not bitcode", path);
	LLVMDisposeMemoryBuffer(bitcode);
	return module;
}

static LLVMTargetMachineRef create_machine(const char *triple)
{
	LLVMTargetRef target;
	char *message;

	if (LLVMGetTargetFromTriple(triple, &target, &message))
		errx(1, "%s", message);
	return LLVMCreateTargetMachine(target, triple, "x86-64", "", LLVMCodeGenLevelDefault,
				       LLVMRelocPIC, LLVMCodeModelDefault);
}

static uint64_t compile(const char *path)
{
	LLVMContextRef context = LLVMContextCreate();
	LLVMModuleRef module = read_module(context, path);
	LLVMTargetMachineRef machine = create_machine(LLVMGetTarget(module));
	LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
	LLVMMemoryBufferRef object;
	char *message;

	LLVMPassBuilderOptionsSetSLPVectorization(options, 1);
	LLVMErrorRef error = LLVMRunPasses(module, "default<O2>", machine, options);
	if (error)
		errx(1, "%s", LLVMGetErrorMessage(error));
	if (LLVMTargetMachineEmitToMemoryBuffer(machine, module, LLVMObjectFile, &message, &object))
		errx(1, "%s", message);

	uint64_t sum = checksum_add(0, LLVMGetBufferStart(object), LLVMGetBufferSize(object));
	LLVMDisposeMemoryBuffer(object);
	LLVMDisposePassBuilderOptions(options);
	LLVMDisposeTargetMachine(machine);
	LLVMDisposeModule(module);
	LLVMContextDispose(context);
	return sum;
}

int main(int argc, char **argv)
{
	LLVMInitializeX86TargetInfo();
	LLVMInitializeX86Target();
	LLVMInitializeX86TargetMC();
	LLVMInitializeX86AsmPrinter();
	return drive(argc, argv, compile);
}

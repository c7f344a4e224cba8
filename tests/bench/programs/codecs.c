/* codecs PICTURE ROUNDS: runs the codecs on the picture of that number. */
#include "codecs.h"

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	paint(strtoul(argv[1], NULL, 10));
	for (long round = strtol(argv[2], NULL, 10); round > 0; round--)
		run_codecs();
	return 0;
}

/* A library whose one busy function is named by -DNAME. */
#ifndef NAME
#define NAME plugin
#endif

volatile long marker;

long NAME(long x)
{
	for (int i = 0; i < 100; i++)
		marker = x + i;
	return x;
}

/* A library whose hot code changes with each RELEASE. One request in 4 is heavy, in all of them. */
#define APART __attribute__((noinline))

#ifndef RELEASE
#define RELEASE 1
#endif

#if RELEASE >= 2
#define scramble mix
#endif

volatile unsigned long heavy_sum, light_sum, audit_sum;

static APART unsigned long scramble(unsigned long x)
{
	for (unsigned long i = 0; i < 3 + x % 2; i++)
		light_sum = light_sum * 31 + (x >> i);
	return x * 0x9e3779b97f4a7c15 >> (RELEASE + 7);
}

static APART void audit(unsigned long x)
{
	audit_sum ^= x;
}

unsigned long handle(unsigned long request)
{
	if (RELEASE >= 2 && request == -1UL)
		return audit_sum * heavy_sum / 77;
	if (request % 4 == 0) {
		heavy_sum = heavy_sum * 3 + scramble(request);
		heavy_sum ^= heavy_sum >> 5;
	} else {
		light_sum += request * 5;
		light_sum ^= light_sum << 9;
	}
	if (RELEASE >= 2)
		audit(request);
	if (RELEASE >= 3 && request % 16 == 1)
		audit_sum++;
	return heavy_sum + light_sum;
}

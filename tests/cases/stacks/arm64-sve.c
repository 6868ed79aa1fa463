// Frames hold SVE vectors, so their size depends on the vector length, which
// the program changes halfway.
// build: -O2 -fomit-frame-pointer -march=armv8.2-a+sve
#include "case.h"
#include <arm_sve.h>
#include <sys/prctl.h>

FRAME void hot(void)
{
	spin(RUN_MS / 2);
}

FRAME void with_vectors(void)
{
	svint64_t first = svdup_s64(1), second = svdup_s64(2);

	keep(&first);
	keep(&second);
	hot();
	no_tail_call();
}

FRAME void outer(int bytes)
{
	require(prctl(PR_SVE_SET_VL, bytes) == bytes);
	with_vectors();
	no_tail_call();
}

int main(void)
{
	puts("chain hot with_vectors outer main");
	outer(16);
	outer(32);
	return 0;
}

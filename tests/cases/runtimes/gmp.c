// Big numbers: GMP's inner loops are hand-written assembly with no unwind tables.
// build: gcc -O2 -o "$OUT" "$SOURCE" -lgmp
// chain: __gmpn_ __gmpz_mul worker main
#include <gmp.h>
#include <time.h>

__attribute__((noipa)) static void worker(void)
{
	mpz_t factor, product;

	mpz_inits(factor, product, NULL);
	mpz_setbit(factor, 32000);
	while (clock() < 2 * CLOCKS_PER_SEC)
		for (int i = 0; i < 100; i++)
			mpz_mul(product, factor, factor);
}

int main(void)
{
	worker();
	return 0;
}

/**
 * The second scene of the shop's page: two payments whose server is killed between their steps. The rest of the shop does not
 * depend on this package.
 *
 * <p>{@code CrashScene} runs in the shop, and starts a {@code PaymentServer} twice, each time in a JVM of its own. The classes of
 * that server have no {@code @Component}, so that the shop's component scan leaves them out.
 */
@NullMarked
package dev.idem.shop.crash;

import org.jspecify.annotations.NullMarked;

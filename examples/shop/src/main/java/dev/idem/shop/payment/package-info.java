/** Paying for an order by card: the steps, the gateway, its callback and the receipt. */
@NullMarked
package dev.idem.shop.payment;

import org.jspecify.annotations.NullMarked;

package dev.idem.shop.payment;

/** Takes a payment, and finishes it even if the buyer has gone. Which steps it can use depends on Idem's store. */
interface Cashier {

    /** Throws {@link CardGateway.Declined} once the order is open for another card. */
    CardGateway.Charge pay(String paymentNo, String user, Payment payment);
}

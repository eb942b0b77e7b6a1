package dev.idem.shop.crash;

import java.util.UUID;
import org.springframework.transaction.support.TransactionTemplate;

/** The same three steps as {@link GuardedPayment}, with nothing that remembers how far they got. */
class UnguardedPayment {
    private final Books books;
    private final KillPoint killPoint;
    private final TransactionTemplate transactions;

    UnguardedPayment(Books books, KillPoint killPoint, TransactionTemplate transactions) {
        this.books = books;
        this.killPoint = killPoint;
        this.transactions = transactions;
    }

    void pay(String orderNo) {
        transactions.executeWithoutResult(status -> books.reserve(orderNo));
        books.charge(UUID.randomUUID().toString(), orderNo);
        killPoint.reach();
        transactions.executeWithoutResult(status -> books.markPaid(orderNo));
    }
}

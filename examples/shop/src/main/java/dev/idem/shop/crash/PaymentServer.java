package dev.idem.shop.crash;

import dev.idem.boot.IdemAutoConfiguration;
import dev.idem.shop.OneThreadAtATime;
import dev.idem.shop.crash.Event.Kind;
import dev.idem.shop.crash.Event.Lane;
import dev.idem.spring.IdemEvent;
import java.io.IOException;
import java.io.OutputStream;
import java.util.List;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.ImportAutoConfiguration;
import org.springframework.boot.jdbc.autoconfigure.DataSourceTransactionManagerAutoConfiguration;
import org.springframework.boot.jdbc.autoconfigure.JdbcClientAutoConfiguration;
import org.springframework.boot.jdbc.autoconfigure.JdbcTemplateAutoConfiguration;
import org.springframework.boot.transaction.autoconfigure.TransactionAutoConfiguration;
import org.springframework.context.annotation.Import;
import org.springframework.context.event.EventListener;

/** The application that the scene kills. It opens no port, and plays the customer itself by calling the two payments. */
@Import({OneThreadAtATime.class, Books.class, KillPoint.class, GuardedPayment.class, UnguardedPayment.class})
@ImportAutoConfiguration({
    DataSourceTransactionManagerAutoConfiguration.class,
    TransactionAutoConfiguration.class,
    JdbcTemplateAutoConfiguration.class,
    JdbcClientAutoConfiguration.class,
    IdemAutoConfiguration.class
})
class PaymentServer {

    /** The line that tells the shop to kill this process. */
    static final String AT_KILL_POINT = "Both payments are at the kill point";

    enum Role {
        /** Begins both payments, and is killed. */
        FIRST,
        /** Starts on the first server's database. */
        SECOND
    }

    private final Books books;
    private final KillPoint killPoint;
    private final GuardedPayment guarded;
    private final UnguardedPayment unguarded;

    PaymentServer(Books books, KillPoint killPoint, GuardedPayment guarded, UnguardedPayment unguarded) {
        this.books = books;
        this.killPoint = killPoint;
        this.guarded = guarded;
        this.unguarded = unguarded;
    }

    /** Takes the {@link Role} and the folder for the database. */
    public static void main(String[] arguments) throws InterruptedException {
        Thread watch = new Thread(PaymentServer::haltWhenTheShopIsGone);
        watch.setDaemon(true);
        watch.start();
        PaymentServer server = SpringApplication.run(
                        PaymentServer.class,
                        // The shop's application.properties is on the class path too, and must not be read.
                        "--spring.config.name=payment-server",
                        "--spring.main.web-application-type=none",
                        "--spring.main.banner-mode=off",
                        "--logging.level.root=warn",
                        "--spring.datasource.url=jdbc:h2:file:" + arguments[1]
                                + "/payments;WRITE_DELAY=0;REUSE_SPACE=FALSE;DB_CLOSE_ON_EXIT=FALSE",
                        "--idem.store=jdbc",
                        "--idem.lease=3s")
                .getBean(PaymentServer.class);
        if (Role.valueOf(arguments[0]) == Role.FIRST) {
            server.payUntilKilled();
        } else {
            server.carryOn();
            System.exit(0);
        }
    }

    private void payUntilKilled() throws InterruptedException {
        killPoint.arm();
        Event.report(Lane.BOTH, Kind.INFO, "The customer pays.");
        new Thread(() -> unguarded.pay(Lane.UNGUARDED.name())).start();
        new Thread(() -> guarded.pay(Lane.GUARDED.name())).start();
        killPoint.awaitBothPayments();
        System.out.println(AT_KILL_POINT);
    }

    private void carryOn() throws InterruptedException {
        // Nothing here calls the payment. Idem resumes it once the killed server's lease has expired.
        while (!books.isPaid(Lane.GUARDED.name())) {
            Thread.sleep(100);
        }
        reportStatus(Lane.GUARDED);
        reportStatus(Lane.UNGUARDED);

        Event.report(Lane.BOTH, Kind.INFO, "The customer never got an answer, and pays again.");
        unguarded.pay(Lane.UNGUARDED.name());
        guarded.pay(Lane.GUARDED.name());
        for (Lane lane : List.of(Lane.UNGUARDED, Lane.GUARDED)) {
            Event.report(lane, Kind.CHARGES, String.valueOf(books.charges(lane.name())));
        }
    }

    private void reportStatus(Lane lane) {
        if (books.isPaid(lane.name())) {
            Event.report(lane, Kind.GOOD, "Idem has finished the payment by itself.");
        } else {
            Event.report(lane, Kind.BAD, "The card is charged, but the order is unpaid.");
        }
    }

    @EventListener(IdemEvent.Replayed.class)
    void reportReplay() {
        Event.report(Lane.GUARDED, Kind.GOOD, "Idem answers from its record. No step runs again.");
    }

    /** The shop never writes to this process, so its input ends only when the shop does, even by kill -9. */
    private static void haltWhenTheShopIsGone() {
        try {
            System.in.transferTo(OutputStream.nullOutputStream());
        } catch (IOException e) {
            // A broken pipe also means that the shop is gone.
        }
        Runtime.getRuntime().halt(1);
    }
}

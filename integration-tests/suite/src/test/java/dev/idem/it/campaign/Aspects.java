package dev.idem.it.campaign;

import org.aspectj.lang.ProceedingJoinPoint;
import org.aspectj.lang.annotation.AfterReturning;
import org.aspectj.lang.annotation.Around;
import org.aspectj.lang.annotation.Aspect;
import org.springframework.context.annotation.Import;
import org.springframework.core.annotation.Order;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.retry.annotation.EnableRetry;

/** The bank's own advice: its retries, and one aspect on each side of a transaction. */
@EnableRetry
@Import({Aspects.Envelope.class, Aspects.Audit.class})
class Aspects {

    static final String ENVELOPE = "booked ";

    private static final String ADVISED = "execution(* dev.idem.it.campaign.Bank.advised(..))";

    /** Changes the response after the commit. A replay must have that change too. */
    @Aspect
    @Order(0)
    static class Envelope {

        @Around(ADVISED)
        String wrap(ProceedingJoinPoint call) throws Throwable {
            return ENVELOPE + call.proceed();
        }
    }

    /** Has no order, so that its row is part of the transaction. */
    @Aspect
    static class Audit {

        private final JdbcTemplate jdbc;

        Audit(JdbcTemplate jdbc) {
            this.jdbc = jdbc;
        }

        @AfterReturning(ADVISED + " && args(transfer)")
        void note(Bank.Transfer transfer) {
            jdbc.update("INSERT INTO audit VALUES (?)", transfer.ref());
        }
    }
}

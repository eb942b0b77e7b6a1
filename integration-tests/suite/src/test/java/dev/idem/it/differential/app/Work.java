package dev.idem.it.differential.app;

import java.io.IOException;
import org.springframework.context.ApplicationContext;
import org.springframework.dao.DataAccessException;
import org.springframework.http.HttpStatus;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.interceptor.TransactionAspectSupport;
import org.springframework.web.server.ResponseStatusException;

/** The body of every method under test. It writes a row, registers hooks, and ends as the current call's plan says. */
public class Work {

    public static final String STARTS = "work starts";

    private final ApplicationContext context;
    private final InnerTransactions inner;

    Work(ApplicationContext context, InnerTransactions inner) {
        this.context = context;
        this.inner = inner;
    }

    public Receipt run(Order order) throws IOException {
        return new Receipt(runForLine(order).id);
    }

    public Line runForLine(Order order) throws IOException {
        Call.record(STARTS + " on " + order.id());
        int number = Call.nextTry();
        Ending ending = endingOfTry(number);
        if (ending == Ending.DECLINES) {
            throw new ResponseStatusException(HttpStatus.PAYMENT_REQUIRED, "Declined");
        }
        TransactionHooks.register(ending);
        context.publishEvent(order);
        Line line = insert("try " + number, kindFor(ending));
        Call.record("work has written");
        switch (ending) {
            case THROWS -> throw new OutOfStockException();
            case THROWS_CHECKED -> throw new IOException("The printer is offline");
            case THROWS_ERROR -> throw new StackOverflowError("Too deep");
            case SETS_ROLLBACK_ONLY ->
                TransactionAspectSupport.currentTransactionStatus().setRollbackOnly();
            case CATCHES_INNER_FAILURE -> catchInnerFailure();
            case CATCHES_SQL_FAILURE -> catchSqlFailure();
            default -> {}
        }
        return line;
    }

    /** Writes a row beside the work's own, which may stand although the work rolls back. */
    public void audit() {
        insert("audit", "audit");
    }

    private static Ending endingOfTry(int number) {
        return switch (Call.plan().ending()) {
            case THROWS_ONCE -> number == 1 ? Ending.THROWS : Ending.SUCCEEDS;
            case VIOLATES_DEFERRED_CONSTRAINT_ONCE ->
                number == 1 ? Ending.VIOLATES_DEFERRED_CONSTRAINT : Ending.SUCCEEDS;
            default -> Call.plan().ending();
        };
    }

    private static String kindFor(Ending ending) {
        return switch (ending) {
            case VIOLATES_CONSTRAINT -> Line.FORBIDDEN;
            case VIOLATES_DEFERRED_CONSTRAINT -> Line.UNKNOWN;
            default -> Line.ORDERED;
        };
    }

    private Line insert(String name, String kind) {
        Call.Plan plan = Call.plan();
        Line line = new Line();
        line.orderId = plan.order().id();
        line.id = line.orderId + (plan.first() ? "/first/" : "/repeat/") + name;
        line.kind = kind;
        context.getBean(plan.writer()).insert(line);
        return line;
    }

    private void catchInnerFailure() {
        try {
            inner.joining(() -> {
                throw new OutOfStockException();
            });
        } catch (OutOfStockException e) {
            Call.record("work catches " + Call.describe(e));
        }
    }

    private void catchSqlFailure() {
        try {
            context.getBean(JdbcTemplate.class).update("INSERT INTO line (id) VALUES (?)", OpenSession.VISIT);
        } catch (DataAccessException e) {
            Call.record("work catches " + e.getClass().getName());
        }
    }
}

package dev.idem.it.differential.neighbours;

import dev.idem.it.differential.app.Call;
import dev.idem.it.differential.app.InnerTransactions;
import dev.idem.it.differential.app.OutOfStockException;
import dev.idem.it.differential.app.Receipt;
import dev.idem.it.differential.app.ThreadState;
import org.aspectj.lang.ProceedingJoinPoint;
import org.aspectj.lang.annotation.Around;
import org.aspectj.lang.annotation.Aspect;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.core.Ordered;
import org.springframework.http.HttpStatus;
import org.springframework.web.server.ResponseStatusException;

/** The application's own aspects, at three places in the chain of advice. */
public abstract class OrderedAspects {

    public static final String UNORDERED = "unordered aspect";

    @Aspect
    @org.springframework.core.annotation.Order(Ordered.HIGHEST_PRECEDENCE + 10)
    public static class High extends OrderedAspects {
        @Around("within(dev.idem.it.differential.neighbours.*) && @annotation(advised)")
        Object around(ProceedingJoinPoint call, Advised.High advised) throws Throwable {
            return advise("high aspect", advised.value(), call);
        }
    }

    @Aspect
    @org.springframework.core.annotation.Order(Ordered.LOWEST_PRECEDENCE - 1)
    public static class Low extends OrderedAspects {
        @Around("within(dev.idem.it.differential.neighbours.*) && @annotation(advised)")
        Object around(ProceedingJoinPoint call, Advised.Low advised) throws Throwable {
            return advise("low aspect", advised.value(), call);
        }
    }

    @Aspect
    public static class Unordered extends OrderedAspects {
        @Around("within(dev.idem.it.differential.neighbours.*) && @annotation(advised)")
        Object around(ProceedingJoinPoint call, Advised.Unordered advised) throws Throwable {
            return advise(UNORDERED, advised.value(), call);
        }
    }

    @Autowired
    private InnerTransactions transactions;

    Object advise(String name, Advised.Action action, ProceedingJoinPoint call) throws Throwable {
        String outerTenant = ThreadState.TENANT.get();
        ThreadState.TENANT.set("of " + name);
        Call.record(name + " is entered");
        try {
            Object result = act(action, call);
            Call.record(name + " returns " + result);
            return result;
        } catch (Throwable e) {
            Call.record(name + " throws " + Call.describe(e));
            throw e;
        } finally {
            ThreadState.TENANT.set(outerTenant);
        }
    }

    private Object act(Advised.Action action, ProceedingJoinPoint call) throws Throwable {
        return switch (action) {
            case PROCEEDS -> call.proceed();
            case REFUSES_FIRST_CALL -> {
                if (Call.plan().first()) {
                    throw new ResponseStatusException(HttpStatus.FORBIDDEN, "Not yet");
                }
                yield call.proceed();
            }
            case THROWS_AFTERWARDS -> {
                Object result = call.proceed();
                if (Call.plan().first()) {
                    throw new IllegalStateException("The audit log is full");
                }
                yield result;
            }
            case CHANGES_RESULT -> new Receipt("signed " + ((Receipt) call.proceed()).text());
            case CATCHES, RETRIES -> {
                try {
                    yield call.proceed();
                } catch (OutOfStockException e) {
                    yield action == Advised.Action.RETRIES ? call.proceed() : new Receipt("sorry");
                }
            }
            case BEGINS_TRANSACTION -> transactions.inTemplate(() -> proceedUnchecked(call));
        };
    }

    private static Object proceedUnchecked(ProceedingJoinPoint call) throws Exception {
        try {
            return call.proceed();
        } catch (Exception | Error e) {
            throw e;
        } catch (Throwable e) {
            throw new IllegalStateException(e);
        }
    }
}

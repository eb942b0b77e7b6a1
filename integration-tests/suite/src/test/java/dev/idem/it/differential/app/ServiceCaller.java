package dev.idem.it.differential.app;

import com.baomidou.dynamic.datasource.annotation.DSTransactional;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.function.Supplier;
import org.springframework.context.ApplicationContext;
import org.springframework.util.ReflectionUtils;
import org.springframework.util.StringUtils;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;

/** An unguarded handler that calls the service under test, so that services run under open-in-view too. */
@RestController
public class ServiceCaller {

    public static final String PATH = "/service";

    /** A caller whose transaction is dynamic-datasource's, of which Spring knows nothing. */
    public static class DsTransaction {
        @DSTransactional
        public Object around(Supplier<Object> call) {
            return call.get();
        }
    }

    private final ApplicationContext context;
    private final InnerTransactions transactions;
    private final DsTransaction dsTransaction;

    ServiceCaller(ApplicationContext context, InnerTransactions transactions, DsTransaction dsTransaction) {
        this.context = context;
        this.transactions = transactions;
        this.dsTransaction = dsTransaction;
    }

    @PostMapping(PATH)
    Object handle(@RequestBody Order order) {
        return switch (Call.plan().entry()) {
            case HANDLER, SERVICE -> call(order);
            case SERVICE_IN_TEMPLATE, SERVICE_IN_TEMPLATE_THAT_ROLLS_BACK -> transactions.inTemplate(() -> call(order));
            case SERVICE_IN_DS_TRANSACTION, SERVICE_IN_DS_TRANSACTION_THAT_ROLLS_BACK ->
                dsTransaction.around(() -> call(order));
        };
    }

    private Object call(Order order) {
        Method method = Call.plan().method();
        Object service = context.getBean(
                StringUtils.uncapitalize(method.getDeclaringClass().getSimpleName()));
        Object result = null;
        try {
            Object returned = method.invoke(service, order);
            result = returned instanceof Future<?> future ? future.get() : returned;
            Call.record("service returns");
        } catch (InvocationTargetException | ExecutionException e) {
            Call.record("service throws " + Call.describe(e.getCause()));
            ReflectionUtils.rethrowRuntimeException(e.getCause());
        } catch (IllegalAccessException | InterruptedException e) {
            throw new IllegalStateException(e);
        }
        if (Call.plan().first() && Call.plan().entry().rollsBack()) {
            throw new IllegalStateException("The caller fails afterwards");
        }
        return result;
    }
}

package dev.idem.spring.internal.aop;

import dev.idem.IdemException;
import java.lang.reflect.AccessibleObject;
import java.lang.reflect.Method;
import org.aopalliance.intercept.MethodInterceptor;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;

/**
 * Spring validates arguments further in than the guard looks for its key. An invalid call that the guard refuses gets the
 * validator's exception, which it would get without Idem, and which says what is wrong with it.
 */
record ValidationBeforeRefusal(MethodInterceptor validation) implements MethodInterceptor {

    @Override
    public @Nullable Object invoke(MethodInvocation invocation) throws Throwable {
        try {
            return invocation.proceed();
        } catch (IdemException.KeyMissing | IdemException.KeyReused | IdemException.TenantUnknown refusal) {
            return validation.invoke(new Refused(invocation, refusal));
        }
    }

    /** The same call, which ends in the refusal if the validator lets it pass. */
    private record Refused(MethodInvocation call, IdemException refusal) implements MethodInvocation {

        @Override
        public Object proceed() {
            throw refusal;
        }

        @Override
        public Method getMethod() {
            return call.getMethod();
        }

        @Override
        public Object[] getArguments() {
            return call.getArguments();
        }

        @Override
        public @Nullable Object getThis() {
            return call.getThis();
        }

        @Override
        public AccessibleObject getStaticPart() {
            return call.getStaticPart();
        }
    }
}

package dev.idem.boot.internal.adapters;

import dev.idem.spring.grpc.IdempotencyServerInterceptor;
import dev.idem.spring.internal.aop.ServiceAdapter;
import dev.idem.spring.internal.caller.Callers;
import dev.idem.spring.internal.dubbo.DubboAdapter;
import dev.idem.spring.internal.grpc.GrpcAdapter;
import dev.idem.spring.internal.grpc.ServedCall;
import dev.idem.spring.internal.tx.SpringTransactions;
import io.grpc.Metadata;
import io.grpc.ServerCall;
import io.grpc.ServerCallHandler;
import io.grpc.ServerInterceptor;
import org.springframework.beans.factory.ListableBeanFactory;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.core.PriorityOrdered;
import org.springframework.grpc.server.GlobalServerInterceptor;

/** Adds the adapters for gRPC and Dubbo, if the application has them. Dubbo finds Idem's filters by itself. */
@Configuration(proxyBeanMethods = false)
public class RpcConfiguration {

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(name = "io.grpc.stub.StreamObserver")
    static class Grpc {

        @Bean
        GrpcAdapter idemGrpcAdapter(
                ServiceAdapter services, Callers callers, SpringTransactions transactions, ListableBeanFactory beans) {
            return new GrpcAdapter(services, callers, transactions, beans);
        }
    }

    /** The interceptor stands on both sides of the application's exception handlers. {@code ServedCall} says why. */
    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(name = "org.springframework.grpc.server.GlobalServerInterceptor")
    static class SpringGrpc {

        @Bean
        @GlobalServerInterceptor
        Outermost idemOuterGrpcInterceptor() {
            return new Outermost();
        }

        @Bean
        @GlobalServerInterceptor
        IdempotencyServerInterceptor idemInnerGrpcInterceptor() {
            return new IdempotencyServerInterceptor();
        }

        /** As a {@code PriorityOrdered}, it comes before even the exception handlers, which have the highest precedence. */
        static final class Outermost implements ServerInterceptor, PriorityOrdered {

            @Override
            public <Q, R> ServerCall.Listener<Q> interceptCall(
                    ServerCall<Q, R> call, Metadata headers, ServerCallHandler<Q, R> next) {
                return ServedCall.intercept(call, headers, next);
            }

            @Override
            public int getOrder() {
                return HIGHEST_PRECEDENCE;
            }
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(name = "org.apache.dubbo.config.spring.ServiceBean")
    static class Dubbo {

        @Bean
        DubboAdapter idemDubboAdapter(ServiceAdapter services, ConfigurableListableBeanFactory beans) {
            return new DubboAdapter(services, beans);
        }
    }
}

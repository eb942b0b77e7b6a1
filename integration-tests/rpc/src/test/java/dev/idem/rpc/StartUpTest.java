package dev.idem.rpc;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.protobuf.StringValue;
import com.google.protobuf.Struct;
import dev.idem.SetupException;
import dev.idem.boot.IdemAutoConfiguration;
import dev.idem.servers.Machine;
import dev.idem.spring.DistributedLock;
import dev.idem.spring.Idempotent;
import io.grpc.BindableService;
import io.grpc.MethodDescriptor;
import io.grpc.ServerServiceDefinition;
import io.grpc.stub.ServerCalls;
import io.grpc.stub.StreamObserver;
import java.io.File;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.dubbo.common.URL;
import org.apache.dubbo.rpc.Invoker;
import org.apache.dubbo.rpc.ServerService;
import org.apache.dubbo.rpc.model.ServiceDescriptor;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.scheduling.annotation.Async;

@Timeout(120)
class StartUpTest {

    static Stream<Arguments> unguardable() {
        return Stream.of(
                Arguments.of(ServerStreaming.class, "streaming gRPC method"),
                Arguments.of(ClientStreaming.class, "streaming gRPC method"),
                Arguments.of(BindsItsTarget.class, "bindService method is not final"),
                Arguments.of(OnAnotherThread.class, "@Async"),
                Arguments.of(TakesAToken.class, "from = TOKEN"),
                Arguments.of(RecoversAnotherType.class, "does not give its response"),
                Arguments.of(DubboStreaming.class, "Dubbo's StreamObserver"),
                Arguments.of(GuardedTripleStub.class, "generated base class"),
                Arguments.of(LockedTripleStub.class, "generated base class"));
    }

    @ParameterizedTest
    @MethodSource("unguardable")
    void aMethodThatCannotBeGuardedStopsTheStartUp(Class<?> type, String reason) {
        new ApplicationContextRunner()
                .withConfiguration(AutoConfigurations.of(
                        org.springframework.boot.autoconfigure.aop.AopAutoConfiguration.class,
                        IdemAutoConfiguration.class))
                .withPropertyValues("idem.store=memory")
                .withBean(type)
                .run(context -> assertThat(context)
                        .getFailure()
                        .isInstanceOf(SetupException.class)
                        .hasMessageContaining(reason));
    }

    @Tag("soak")
    @ParameterizedTest
    @ValueSource(strings = {"grpc", "dubbo", "grpc|dubbo"})
    void anApplicationStartsWithoutTheJarsOfEitherFramework(String absent) {
        String classPath = Stream.of(System.getProperty("java.class.path").split(File.pathSeparator))
                .filter(entry -> !Path.of(entry).getFileName().toString().matches(".*(" + absent + ").*jar"))
                .collect(Collectors.joining(File.pathSeparator));
        String java = Path.of(System.getProperty("java.home"), "bin", "java").toString();

        assertThat(Machine.run(List.of(java, "-XX:TieredStopAtLevel=1", "-cp", classPath, Small.class.getName())))
                .contains("runs: 1 1");
    }

    public static class Small {

        private int runs;

        @Idempotent(key = "#order")
        public int pay(String order) {
            return ++runs;
        }

        public static void main(String[] arguments) {
            new ApplicationContextRunner()
                    .withConfiguration(AutoConfigurations.of(IdemAutoConfiguration.class))
                    .withPropertyValues("idem.store=memory")
                    .withBean(Small.class)
                    .run(context -> System.out.println(
                            "runs: " + context.getBean(Small.class).pay("1") + " "
                                    + context.getBean(Small.class).pay("1")));
        }
    }

    static class ServerStreaming implements BindableService {

        @Idempotent
        public void watchOrders(Struct request, StreamObserver<StringValue> orders) {}

        @Override
        public final ServerServiceDefinition bindService() {
            return ServerServiceDefinition.builder("shop.Till")
                    .addMethod(
                            Till.method("watch_orders").toBuilder()
                                    .setType(MethodDescriptor.MethodType.SERVER_STREAMING)
                                    .build(),
                            ServerCalls.asyncServerStreamingCall(this::watchOrders))
                    .build();
        }
    }

    static class ClientStreaming {

        @Idempotent
        public StreamObserver<StringValue> upload(StreamObserver<StringValue> summary) {
            return summary;
        }
    }

    static class BindsItsTarget implements BindableService {

        @Idempotent
        public void pay(Struct request, StreamObserver<StringValue> receipt) {}

        @Override
        public ServerServiceDefinition bindService() {
            return ServerServiceDefinition.builder("shop.Till")
                    .addMethod(Till.method("Pay"), ServerCalls.asyncUnaryCall(this::pay))
                    .build();
        }
    }

    static class OnAnotherThread {

        @Async
        @Idempotent
        public void pay(Struct request, StreamObserver<StringValue> receipt) {}
    }

    static class TakesAToken {

        @Idempotent(from = Idempotent.From.TOKEN)
        public void pay(Struct request, StreamObserver<StringValue> receipt) {}
    }

    static class RecoversAnotherType {

        @Idempotent(recover = "find")
        public void pay(Struct request, StreamObserver<StringValue> receipt) {}

        Optional<String> find(Struct request, StreamObserver<StringValue> receipt) {
            return Optional.empty();
        }
    }

    interface Payments {

        StringValue pay(StringValue order);
    }

    /** Dubbo's generator gives each base class these two interfaces. */
    abstract static class PaymentsImplBase implements Payments, ServerService<Payments> {

        @Override
        public Invoker<Payments> getInvoker(URL url) {
            throw new UnsupportedOperationException();
        }

        @Override
        public ServiceDescriptor getServiceDescriptor() {
            throw new UnsupportedOperationException();
        }
    }

    static class GuardedTripleStub extends PaymentsImplBase {

        @Override
        @Idempotent(key = "#order.value")
        public StringValue pay(StringValue order) {
            return order;
        }
    }

    static class LockedTripleStub extends PaymentsImplBase {

        @Override
        @DistributedLock(key = "#order.value")
        public StringValue pay(StringValue order) {
            return order;
        }
    }

    static class DubboStreaming {

        @Idempotent(key = "#order")
        public void watch(String order, org.apache.dubbo.common.stream.StreamObserver<String> updates) {}
    }
}

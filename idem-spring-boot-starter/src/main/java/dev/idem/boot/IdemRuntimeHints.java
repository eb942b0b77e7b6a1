package dev.idem.boot;

import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springframework.aot.hint.MemberCategory;
import org.springframework.aot.hint.RuntimeHints;
import org.springframework.aot.hint.RuntimeHintsRegistrar;
import org.springframework.aot.hint.TypeReference;

/** Tells Spring AOT of the resources and classes that Idem finds by name. */
final class IdemRuntimeHints implements RuntimeHintsRegistrar {

    @Override
    public void registerHints(RuntimeHints hints, @Nullable ClassLoader loader) {
        hints.resources()
                .registerPattern("dev/idem/redis/records.lua")
                .registerPattern("dev/idem/redis/journals.lua")
                .registerPattern("dev/idem/jdbc/*.sql")
                .registerPattern("dev/idem/spring/internal/http/*.properties")
                .registerResourceBundle("dev.idem.spring.internal.http.problems");
        hints.proxies()
                .registerJdkProxy(
                        TypeReference.of("org.springframework.data.redis.connection.jedis.JedisClientConfiguration"));
        hints.proxies().registerJdkProxy(TypeReference.of("org.springframework.web.servlet.function.ServerRequest"));
        for (String type : List.of(
                "dev.idem.spring.internal.servlet.TokenEndpoint",
                "dev.idem.spring.internal.servlet.FormTokens",
                "dev.idem.spring.internal.webflux.ReactiveTokenEndpoint",
                "org.postgresql.core.BaseConnection",
                "org.postgresql.PGConnection",
                "com.baomidou.dynamic.datasource.tx.TransactionContext",
                "com.baomidou.dynamic.datasource.toolkit.DynamicDataSourceContextHolder",
                "com.baomidou.dynamic.datasource.DynamicRoutingDataSource",
                "com.baomidou.dynamic.datasource.ds.GroupDataSource",
                "com.baomidou.dynamic.datasource.ds.ItemDataSource",
                "com.alibaba.druid.pool.DruidDataSource",
                "com.alibaba.druid.pool.DruidAbstractDataSource$PhysicalConnectionInfo",
                "io.seata.core.context.RootContext",
                "org.apache.seata.core.context.RootContext")) {
            hints.reflection().registerTypeIfPresent(loader, type, MemberCategory.INVOKE_PUBLIC_METHODS);
        }
        hints.reflection()
                .registerTypeIfPresent(
                        loader,
                        "com.baomidou.dynamic.datasource.tx.ConnectionFactory",
                        type -> type.withField("CONNECTION_HOLDER"));
    }
}

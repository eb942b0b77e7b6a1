package dev.idem.it.differential.neighbours;

import dev.idem.it.differential.app.Call;
import java.util.List;
import org.springframework.cache.Cache;
import org.springframework.cache.CacheManager;
import org.springframework.cache.annotation.EnableCaching;
import org.springframework.cache.concurrent.ConcurrentMapCache;
import org.springframework.cache.support.SimpleCacheManager;
import org.springframework.cache.transaction.TransactionAwareCacheDecorator;
import org.springframework.context.annotation.Bean;

/** Two caches that record their use. The one named {@code deferred} puts its changes off until the commit. */
@EnableCaching
class RecordedCaches {

    @Bean
    CacheManager cacheManager() {
        SimpleCacheManager manager = new SimpleCacheManager();
        manager.setCaches(List.of(recorded("immediate"), new TransactionAwareCacheDecorator(recorded("deferred"))));
        return manager;
    }

    private static Cache recorded(String name) {
        return new ConcurrentMapCache(name) {
            @Override
            protected Object lookup(Object key) {
                Call.record("cache is read");
                return super.lookup(key);
            }

            @Override
            public void put(Object key, Object value) {
                Call.record("cache stores " + value);
                super.put(key, value);
            }

            @Override
            public void evict(Object key) {
                Call.record("cache evicts");
                super.evict(key);
            }
        };
    }
}

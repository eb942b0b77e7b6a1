package dev.idem.it.differential.neighbours;

import com.baomidou.lock.executor.LockExecutor;
import com.baomidou.lock.executor.RedisTemplateLockExecutor;
import dev.idem.it.differential.app.Call;

/** Records when lock4j takes and releases its lock in Redis. */
record RecordedLockExecutor(RedisTemplateLockExecutor redis) implements LockExecutor<String> {

    @Override
    public String acquire(String key, String owner, long expire, long timeout) {
        String lock = redis.acquire(key, owner, expire, timeout);
        Call.record("lock4j acquires");
        return lock;
    }

    @Override
    public boolean releaseLock(String key, String owner, String lock) {
        Call.record("lock4j releases");
        return redis.releaseLock(key, owner, lock);
    }
}

package dev.idem.stack.mall;

import com.baomidou.dynamic.datasource.annotation.DS;
import dev.idem.spring.DistributedLock;
import dev.idem.spring.Idempotent;
import org.springframework.stereotype.Service;
import org.springframework.transaction.annotation.Transactional;

/** Each method reads a balance and writes it back, so without the lock on its accounts it would lose updates. */
@DS("pay")
@Service
public class AccountService {

    private final AccountMapper accounts;

    public AccountService(AccountMapper accounts) {
        this.accounts = accounts;
    }

    @DistributedLock(name = "account", key = "#userId", waitFor = "20s")
    @Idempotent(name = "top-up", key = "#tradeNo", ttl = "forever")
    @Transactional(rollbackFor = Exception.class)
    public void topUp(String tradeNo, String userId, long amount) {
        add(userId, amount);
    }

    /** Returns the payer's account as it is after the transfer. */
    @DistributedLock(name = "account", key = "{#from, #to}", waitFor = "20s")
    @Idempotent(key = "{#from, #requestNo}")
    @Transactional(rollbackFor = Exception.class)
    public Account transfer(String requestNo, String from, String to, long amount) {
        Account payer = add(from, -amount);
        add(to, amount);
        return payer;
    }

    private Account add(String userId, long amount) {
        Account account = accounts.selectById(userId);
        if (account == null) {
            throw new BizException("no such account");
        }
        account.setBalance(account.getBalance() + amount);
        if (account.getBalance() < 0) {
            throw new BizException("balance too low");
        }
        accounts.updateById(account);
        return account;
    }
}

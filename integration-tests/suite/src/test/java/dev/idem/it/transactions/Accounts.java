package dev.idem.it.transactions;

import org.springframework.data.jpa.repository.JpaRepository;

public interface Accounts extends JpaRepository<Account, String> {

    /** Returns the id of a new, empty account. */
    default String open() {
        return save(new Account()).id;
    }

    default int balanceOf(String id) {
        return findById(id).orElseThrow().balance;
    }
}

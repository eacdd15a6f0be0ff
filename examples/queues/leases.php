<?php
// A worker that loses no job: `php examples/queues/leases.php`. Needs phpredis.

declare(strict_types=1);

function send(string $address): void
{
    if (!str_contains($address, '@')) {
        throw new InvalidArgumentException("no such address: $address");
    }
}

$redis = new Redis();
$redis->connect('127.0.0.1', (int) (getenv('REDIS_PORT') ?: 6379));
$redis->lPush('mail', 'ada@example.com', 'nobody', 'lin@example.com');

// If this process dies, its job returns after 30 s. With BLOCK 0 it would wait for more.
$take = ['QUEUE.TAKE', 'mail', 'RIGHT', 30_000, 'BLOCK', 100, 'DEAD', 'mail:dead', 'AFTER', 2];
while ($jobs = $redis->rawCommand(...$take)) {
    [$receipt, $address, $deliveries] = $jobs[0];
    try {
        send($address);
        $redis->rawCommand('QUEUE.ACK', 'mail', $receipt);
        echo "sent to $address\n";
    } catch (InvalidArgumentException $error) {
        $redis->rawCommand('QUEUE.NACK', 'mail', $receipt);
        echo "attempt $deliveries: {$error->getMessage()}\n";
    }
}

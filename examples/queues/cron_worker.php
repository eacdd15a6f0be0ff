<?php
// Sends what web_handler.php has queued, then exits: `php examples/queues/cron_worker.php`.

declare(strict_types=1);

$redis = new Redis();
$redis->connect('127.0.0.1', (int) (getenv('REDIS_PORT') ?: 6379));

while (($entry = $redis->lPop('mail:outbox')) !== false) {
    $mail = json_decode($entry, flags: JSON_THROW_ON_ERROR);
    echo "sent to $mail->to\n";
}

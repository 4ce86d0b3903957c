mod cluster;
mod planner;
